# Change a value here, or try one with `dvc exp run -S beta=5`.
seed: 0  # every random choice

# fetch_mnist
source: data/sources/mnist  # a folder of pictures, or IDX, CSV, .npy or .npz data
unlabeled_source: data/sources/none  # more images to learn features from
image_size: null  # the side of the square that the model sees; null keeps the source's size
color: false
exclude: []  # files to leave out, as in .gitignore: ['*_mask.png', drafts/]
pixel_range: null  # black and white in images of over 8 bits, such as [0, 4095]; null chooses

# split_labeled_unlabeled
labeled_classes: [0, 1, 2, 3, 4]  # null means all
unlabeled_classes: [5, 6, 7, 8, 9]  # null means all
split_method: file_order  # or by_content, stratified, or provided: the source's own test set
test_fraction: 0.5  # 0 trains on every label
labels_per_class: null  # keep only this many training labels a class
keep_file_order: false  # learn from pictures in their files' order, so moving one retrains

# fit_preprocessing
backbone: null  # learn on the patch tokens of facebook/dinov2-small, or of a folder that holds it
patch_size: null  # learn on patches with this side; null learns on whole images
patch_count: 40000
preprocessing: none  # or center, pca, pca_whiten, zca
retained_variance: 0.99  # for pca and pca_whiten
whitening_epsilon: 0.1  # added to each variance by pca_whiten and zca

# train_autoencoder
hidden_size: 200
rho: 0.1  # the mean activation that each unit should have
beta: 3  # the weight of the sparsity term
weight_decay: 0.003
warmup_steps: 350  # minibatch steps before L-BFGS
max_iter: 400  # of L-BFGS
tolerance: 0.001  # stop when ten iterations improve J by less than this share; 0 never does

# extract_features
representation: replace  # or concatenate: features beside the pixels
deskew: false  # remove each image's slant first
pool_grid: 5  # patch features are averaged over this many windows a side
landmarks: 0  # add each image's similarity to this many others
invariance: false  # mute what small shifts, turns and stretches change
spread_labels: false  # semi-supervised learning, for unlabeled images of the labeled classes

# train_softmax
classifier: softmax  # or ridge: least squares, with every class counting equally
softmax_weight_decay: 0.0001
softmax_max_iter: 100
prepare: digit  # or none: how `predict` treats a picture that is not in MNIST's style
