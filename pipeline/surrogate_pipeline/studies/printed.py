"""The scores that the paper's text prints (sections 3.1 and 3.2), by system, split and network."""

RMSE = {
    ("advection", "test"): {"me-unet": 0.0035, "vit": 0.5901},
    ("diffusion", "test"): {"kan-unet": 0.0007},
    ("cdd-wave", "test"): {"me-unet": 0.0057, "pde-transformer": 0.3182},
    ("cdd-diffusion", "test"): {"me-unet": 0.0004},
    ("cdd", "test"): {"kan-unet": 0.0246},
    ("cdd", "ood-few-loops"): {"afno": 0.2353},
    ("cdd", "ood-lines-and-loop"): {"afno": 0.2071},
    ("kolmogorov", "test"): {"me-unet": 0.1431},
    ("gray-scott-a", "test"): {"me-unet": 0.0276, "vit": 9.1204},
    ("gray-scott-a", "ood-lines"): {"me-unet": 0.0404, "vit": 67.3472},
    ("gray-scott-a", "ood-blobs"): {"me-unet": 0.0425, "vit": 205.6902},
    ("gray-scott-b", "test"): {"me-unet": 0.0871, "vit": 4565.3740},
    ("gray-scott-c", "test"): {"me-unet": 0.1360, "afno": 0.4483},
    ("gray-scott-d", "test"): {"me-unet": 0.0554, "afno": 3.3502},
}
SPECTRAL_SIMILARITY = {
    ("cdd", "ood-few-loops"): {"afno": 0.9485},
    ("cdd", "ood-lines-and-loop"): {"afno": 0.8907},
    ("kolmogorov", "test"): {"kan-unet": 0.9},
    ("gray-scott-a", "ood-lines"): {"me-unet": 0.9992, "afno": 0.5665},
    ("gray-scott-a", "ood-blobs"): {"me-unet": 0.9851, "afno": 0.4419},
    ("gray-scott-b", "test"): {"vit": 0.4298, "afno": 0.4449},
}
