# Labels reach only split_labeled_unlabeled and the last two stages, so a new one retrains no feature.
# DVC does not follow imports, so each stage lists the code that it runs. A test checks the lists.
stages:
  fetch_mnist:
    cmd: python -m stages.fetch_mnist
    params: [source, unlabeled_source, image_size, color, exclude, pixel_range]
    deps:
      - ${source}
      - ${unlabeled_source}
      - stages/fetch_mnist.py
      - src/selftaught/collection
      - src/selftaught/core
      - src/selftaught/images
      - src/selftaught/project
      - src/selftaught/readers
      - src/selftaught/workflow/sources.py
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
       keep_file_order]
    deps:
      - data/labels.csv
      - data/images/images.npy
      - data/images/ids.npy
      - data/images/catalog.npz
      - stages/split_labeled_unlabeled.py
      - src/selftaught/core
      - src/selftaught/labels
      - src/selftaught/project
      - src/selftaught/collection/catalog.py
      - src/selftaught/images/limits.py
      - src/selftaught/images/values.py
      - src/selftaught/plots/figures.py
      - src/selftaught/plots/samples.py
      - src/selftaught/readers/labels.py
      - src/selftaught/readers/pairing.py
      - src/selftaught/readers/stack.py
      - src/selftaught/workflow/split.py
    outs:
      - data/split/train.npz
      - data/split/test.npz
      - data/split/unlabeled.npz
    plots:
      - plots/samples.png: {cache: false}

  fit_preprocessing:
    cmd: python -m stages.fit_preprocessing
    params:
      [seed, backbone, patch_size, patch_count, preprocessing, retained_variance, whitening_epsilon]
    deps:
      - data/images/images.npy
      - data/split/unlabeled.npz
      - stages/fit_preprocessing.py
      - src/selftaught/backbone
      - src/selftaught/core
      - src/selftaught/features
      - src/selftaught/project
      - src/selftaught/images/values.py
      - src/selftaught/labels/sets.py
      - src/selftaught/workflow/inputs.py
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
      - src/selftaught/autoencoder
      - src/selftaught/backbone
      - src/selftaught/core
      - src/selftaught/features
      - src/selftaught/project
      - src/selftaught/cluster.py
      - src/selftaught/images/values.py
      - src/selftaught/labels/sets.py
      - src/selftaught/workflow/autoencoder.py
    outs:
      - data/models/autoencoder.npz
    metrics:
      - metrics/autoencoder.json: {cache: false}
    plots:
      - plots/training_curve.csv: {cache: false, x: step, y: J}
      - plots/mean_activations.csv: {cache: false, x: mean_activation, y: units}

  extract_features:
    cmd: python -m stages.extract_features
    params: [seed, representation, deskew, pool_grid, landmarks, invariance, spread_labels]
    deps:
      - data/images/images.npy
      - data/images/ids.npy
      - data/split/unlabeled.npz
      - data/models/source.npz
      - data/models/preprocessing.npz
      - data/models/autoencoder.npz
      - stages/extract_features.py
      - src/selftaught/backbone
      - src/selftaught/core
      - src/selftaught/features
      - src/selftaught/project
      - src/selftaught/cluster.py
      - src/selftaught/autoencoder/weights.py
      - src/selftaught/images/values.py
      - src/selftaught/labels/sets.py
      - src/selftaught/workflow/features.py
    outs:
      - data/models/encoder.npz
      - data/models/untrained.npz
      - data/features/features.npy
      - data/features/untrained.npy

  train_softmax:
    cmd: python -m stages.train_softmax
    params: [seed, spread_labels, classifier, softmax_weight_decay, softmax_max_iter, prepare]
    deps:
      - data/images/images.npy
      - data/images/ids.npy
      - data/images/view.npz
      - data/split/train.npz
      - data/split/unlabeled.npz
      - data/models/source.npz
      - data/models/encoder.npz
      - data/features/features.npy
      - stages/train_softmax.py
      - src/selftaught/backbone
      - src/selftaught/classifier
      - src/selftaught/core
      - src/selftaught/features
      - src/selftaught/images
      - src/selftaught/project
      - src/selftaught/model.py
      - src/selftaught/labels/sets.py
      - src/selftaught/workflow/classifier.py
    outs:
      - data/models/model.npz
      - data/evaluation/cross_validation.npz

  evaluate:
    cmd: python -m stages.evaluate
    params: [seed, spread_labels, classifier, softmax_weight_decay, softmax_max_iter]
    deps:
      - data/images/images.npy
      - data/images/ids.npy
      - data/split/train.npz
      - data/split/test.npz
      - data/split/unlabeled.npz
      - data/models/source.npz
      - data/models/preprocessing.npz
      - data/models/autoencoder.npz
      - data/models/encoder.npz
      - data/models/untrained.npz
      - data/models/model.npz
      - data/features/features.npy
      - data/features/untrained.npy
      - data/evaluation/cross_validation.npz
      - stages/evaluate.py
      - src/selftaught/backbone
      - src/selftaught/classifier
      - src/selftaught/core
      - src/selftaught/evaluation
      - src/selftaught/features
      - src/selftaught/images
      - src/selftaught/plots
      - src/selftaught/project
      - src/selftaught/model.py
      - src/selftaught/autoencoder/objective.py
      - src/selftaught/autoencoder/weights.py
      - src/selftaught/labels/sets.py
      - src/selftaught/workflow/classifier.py
    outs:
      - data/evaluation/predictions.csv
    metrics:
      - metrics/evaluation.json: {cache: false}
    plots:
      - plots/filters.png: {cache: false}
      - plots/reconstructions.png: {cache: false}
      - plots/confusion.png: {cache: false}
      - plots/mistakes.png: {cache: false}
      - plots/label_efficiency.png: {cache: false}
      - plots/label_efficiency.csv: {cache: false, x: labels_per_class, y: accuracy}
      - plots/recall.csv: {cache: false, template: bar_horizontal, x: recall, y: class}
