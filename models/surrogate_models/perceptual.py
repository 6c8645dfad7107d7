from torch import nn


class PerceptualLoss(nn.Module):  # SCAFFOLD
    pass
