import torch

# Rows (half of them train), the widths of the layers, networks and epochs.
STANDARD = [
    (178, (13, 3, 3), 100, 200),
    (569, (30, 4, 1), 100, 200),
    (990, (10, 20, 11), 100, 200),
    (4601, (57, 6, 1), 100, 200),
]


def synthetic(rows, widths):
    """Overlapping Gaussian classes for a network with layers of these widths."""
    torch.manual_seed(0)
    classes = max(widths[-1], 2)
    labels = torch.arange(rows) % classes
    centres = 2 / widths[0] ** 0.5 * torch.randn(classes, widths[0])
    return centres[labels] + torch.randn(rows, widths[0]), labels
