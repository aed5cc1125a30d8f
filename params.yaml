# Change a value here, or try one with `dvc exp run -S beta=5`.

# The tutorial's settings
labeled_classes: [0, 1, 2, 3, 4]  # null means all
unlabeled_classes: [5, 6, 7, 8, 9]  # null means all
test_fraction: 0.5  # the share of images kept for testing; 0 trains on every label
preprocessing: none  # one of none, center, pca, pca_whiten and zca
hidden_size: 200  # the autoencoder's units, and so the features
rho: 0.1  # the mean activation that each unit should have
beta: 3  # how much that target counts: the weight of the sparsity term
weight_decay: 0.003  # lambda, the weight of the penalty on large weights
max_iter: 400  # the most iterations of L-BFGS
representation: replace  # replace the pixels by the features, or concatenate the two
classifier: softmax  # softmax, svm, or ridge, in which rare classes count as much as common ones
softmax_weight_decay: 0.0001

# The others, by the stage that first uses them
seed: 0  # decides every random choice

# fetch_mnist
source: data/sources/mnist  # a folder of pictures or videos, or IDX, CSV, .npy or .npz data
unlabeled_source: data/sources/none  # more images to learn features from
image_size: null  # the side of the square that the model sees; null keeps the source's size
detail: null  # with a backbone: keep each image's shape, in about this many patches of 14 pixels
color: false
exclude: []  # files to leave out, as in .gitignore: ['*_mask.png', drafts/]
class_folders: null  # the folders that are classes, such as [dent, scratch]; null means any
unlabeled_folders: []  # the folders beside them that are no classes
pages: null  # for files of several pages or frames: the page to read, or all
fps: null  # for videos: how many frames a second to take
pixel_range: null  # black and white in images of over 8 bits, such as [0, 4095]; null chooses

# split_labeled_unlabeled
split_method: file_order  # how the test set is chosen: by_content, provided, stratified or file_order
labels_per_class: null  # keep only this many training labels a class
several_labels: false  # an image may have any number of classes, or none
count: false  # count the marked things of each class; it implies several_labels
outline: false  # outline each class, and measure it; it implies several_labels
group_by: null  # keeps shots of one thing together: a pattern for its name in a path, such as '(.*)_'

# fit_preprocessing
backbone: null  # a pretrained network to learn on: facebook/dinov2-small, or its folder; null uses pixels
max_tokens: null  # for speed, the backbone reads only this many patches of an image; null reads all
patch_size: null  # learn on patches with this side; null learns on whole images
patch_count: 40000  # how many patches to learn on
retained_variance: 0.99  # the share of the variance that pca and pca_whiten keep
whitening_epsilon: 0.1  # added to each variance by pca_whiten and zca

# train_autoencoder
warmup_steps: 350  # steps of Adam on small batches, before L-BFGS
tolerance: 0.001  # stop when ten iterations improve J by less than this share; 0 never does

# extract_features
deskew: false  # remove each image's slant first
pool_grid: 5  # patch features are averaged over this many windows a side
landmarks: 0  # add each image's similarity to this many others
invariance: false  # learn to ignore what differs between an image and a slightly changed copy
spread_labels: false  # also learn from guesses for the unlabeled images, if they have the same classes

# train_softmax
softmax_max_iter: 100  # the most iterations of the classifier's training
normal_class: null  # the class of good parts; naming it turns inspection on
false_alarms: 0.05  # the share of good parts that inspection may reject
ignore_regions: []  # rectangles to leave out: [[x, y, width, height]], from 0 to 1
dish: null  # count or outline only inside the circle or ellipse that fills this [x, y, width, height]
magnification: null  # 2 if things in new pictures are twice as wide as in marked ones; null estimates it
pixel_size: null  # for outlines: a pixel's side, such as 0.65 um; null measures in pixels
prepare: digit  # digit crops and centres a photographed digit for `predict`; none only resizes
