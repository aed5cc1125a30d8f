# Labels reach only split_labeled_unlabeled and the last two stages, so a new one retrains no feature.
# In this repository only: DVC does not follow imports, so each stage lists the folders that it
# imports, and a test checks the lists. End of what is in this repository only.
stages:
  fetch_mnist:
    cmd: python -m stages.fetch_mnist
    params:
      [source, unlabeled_source, image_size, detail, color, exclude, class_folders,
       unlabeled_folders, pages, fps, pixel_range]
    deps:
      - ${source}
      - ${unlabeled_source}
      - stages/fetch_mnist.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/io
      - src/selftaught/project
    outs:
      - data/images/images.npy
      - data/images/ids.npy
      - data/images/view.npz
      - data/images/catalog.npz
      - data/images/skipped.txt

  split_labeled_unlabeled:
    cmd: python -m stages.split_labeled_unlabeled
    params:
      [seed, labeled_classes, unlabeled_classes, split_method, test_fraction, labels_per_class,
       several_labels, count, outline, group_by]
    deps:
      - data/labels.csv
      - data/marks.csv
      - data/groups.csv
      - data/label_ids.csv
      - data/images/images.npy
      - data/images/ids.npy
      - data/images/catalog.npz
      - stages/split_labeled_unlabeled.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/evaluation
      - src/selftaught/io
      - src/selftaught/project
    outs:
      - data/split/train.npz
      - data/split/test.npz
      - data/split/unlabeled.npz
      - data/split/training_keys.npy
    plots:
      - plots/samples.png: {cache: false}

  fit_preprocessing:
    cmd: python -m stages.fit_preprocessing
    params:
      [seed, backbone, detail, max_tokens, several_labels, count, outline, patch_size,
       patch_count, preprocessing, retained_variance, whitening_epsilon]
    deps:
      - data/images/images.npy
      - data/split/unlabeled.npz
      - stages/fit_preprocessing.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/evaluation
      - src/selftaught/features
      - src/selftaught/io
      - src/selftaught/method
      - src/selftaught/pipeline
      - src/selftaught/project
      - src/selftaught/tasks
    outs:
      - data/models/source.npz
      - data/models/preprocessing.npz

  train_autoencoder:
    cmd: python -m stages.train_autoencoder
    params: [seed, hidden_size, rho, beta, weight_decay, warmup_steps, max_iter, tolerance]
    deps:
      - data/images/images.npy
      - data/split/unlabeled.npz
      - data/models/source.npz
      - data/models/preprocessing.npz
      - stages/train_autoencoder.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/evaluation
      - src/selftaught/features
      - src/selftaught/io
      - src/selftaught/method
      - src/selftaught/pipeline
      - src/selftaught/project
      - src/selftaught/tasks
    outs:
      - data/models/autoencoder.npz
      - data/models/training.json
    metrics:
      - metrics/autoencoder.json: {cache: false}
    plots:
      - plots/training_curve.csv: {cache: false, x: step, y: J}
      - plots/mean_activations.csv: {cache: false, x: mean_activation, y: units}

  extract_features:
    cmd: python -m stages.extract_features
    params:
      [seed, backbone, representation, deskew, pool_grid, landmarks, invariance, spread_labels,
       several_labels, count, outline, normal_class, ignore_regions]
    deps:
      - data/images/images.npy
      - data/images/ids.npy
      - data/split/unlabeled.npz
      - data/models/source.npz
      - data/models/preprocessing.npz
      - data/models/autoencoder.npz
      - stages/extract_features.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/evaluation
      - src/selftaught/features
      - src/selftaught/io
      - src/selftaught/method
      - src/selftaught/pipeline
      - src/selftaught/project
      - src/selftaught/tasks
    outs:
      - data/models/encoder.npz
      - data/models/untrained.npz
      - data/features/features.npy
      - data/features/untrained.npy
      - data/features/sketches.npy
      - data/features/sketched.npy

  train_softmax:
    cmd: python -m stages.train_softmax
    params:
      [seed, spread_labels, classifier, softmax_weight_decay, softmax_max_iter, several_labels,
       count, outline, group_by, normal_class, false_alarms, ignore_regions, dish, magnification,
       pixel_size, prepare]
    deps:
      - data/images/images.npy
      - data/images/ids.npy
      - data/images/view.npz
      - data/images/catalog.npz
      - data/split/train.npz
      - data/split/unlabeled.npz
      - data/split/training_keys.npy
      - data/models/source.npz
      - data/models/encoder.npz
      - data/features/features.npy
      - data/features/sketches.npy
      - data/features/sketched.npy
      - stages/train_softmax.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/evaluation
      - src/selftaught/features
      - src/selftaught/inference
      - src/selftaught/io
      - src/selftaught/method
      - src/selftaught/pipeline
      - src/selftaught/project
      - src/selftaught/tasks
    outs:
      - data/models/model.npz
      - data/evaluation/cross_validation.npz

  evaluate:
    cmd: python -m stages.evaluate
    params:
      - params.yaml:  # all of it, so that a key that no stage lists cannot change unnoticed
    deps:
      - data/images/images.npy
      - data/images/ids.npy
      - data/images/view.npz
      - data/images/catalog.npz
      - data/split/train.npz
      - data/split/test.npz
      - data/split/unlabeled.npz
      - data/models/source.npz
      - data/models/preprocessing.npz
      - data/models/autoencoder.npz
      - data/models/training.json
      - data/models/encoder.npz
      - data/models/untrained.npz
      - data/models/model.npz
      - data/features/features.npy
      - data/features/untrained.npy
      - data/features/sketches.npy
      - data/features/sketched.npy
      - data/evaluation/cross_validation.npz
      - stages/evaluate.py
      - src/selftaught/core
      - src/selftaught/dataset
      - src/selftaught/evaluation
      - src/selftaught/features
      - src/selftaught/io
      - src/selftaught/method
      - src/selftaught/pipeline
      - src/selftaught/project
      - src/selftaught/tasks
    outs:
      - data/evaluation/predictions.csv
      - data/evaluation/figures.json
    metrics:
      - metrics/evaluation.json: {cache: false}
    plots:
      - plots/filters.png: {cache: false}
      - plots/reconstructions.png: {cache: false}
      - plots/confusion.png: {cache: false}
      - plots/mistakes.png: {cache: false}
      - plots/tradeoff.png: {cache: false}
      - plots/look_alikes.png: {cache: false}
      - plots/label_efficiency.png: {cache: false}
      - plots/label_efficiency.csv: {cache: false, x: labels_per_class, y: accuracy}
      - plots/recall.csv: {cache: false, template: bar_horizontal, x: recall, y: class}
