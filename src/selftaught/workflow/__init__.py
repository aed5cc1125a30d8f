"""The method, wired once: each module takes the parameters and the last step's result.

    sources → split → inputs → autoencoder → features → classifier

The stages, the estimators, the labelling page and the benchmarks all go through here. There is a
module a step so that DVC reruns a stage only for the code that it uses.
"""
