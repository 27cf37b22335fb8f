import torch


def synthetic(rows, widths):
    """Overlapping Gaussian classes for a network with layers of these widths."""
    torch.manual_seed(0)
    classes = max(widths[-1], 2)
    labels = torch.arange(rows) % classes
    centres = 2 / widths[0] ** 0.5 * torch.randn(classes, widths[0])
    return centres[labels] + torch.randn(rows, widths[0]), labels
