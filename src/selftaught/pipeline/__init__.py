"""From parameters to steps, and running them as DVC's stages.

    sources → split → inputs → autoencoder → features → classifier

The stages, the estimators, the labelling page and the benchmarks all go through these steps. Each
has a module, so that DVC reruns a stage only for the code that it uses.
"""
