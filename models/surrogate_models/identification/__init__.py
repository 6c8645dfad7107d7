"""System identification: what is learnt from the training data before any network is trained."""
