"""Trains a small CNN under three losses, on scikit-learn's digits with 40% of labels flipped."""

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import losskit

LOSSES = {"cross-entropy": "ce", "GCE": "gce:q=0.7", "E_Exp": "exp:tau=-1"}


def train(spec: str, images: Tensor, labels: Tensor) -> nn.Module:
    torch.manual_seed(1)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    criterion = losskit.nn.ClassificationLoss(spec)  # in place of nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(60):
        for batch in torch.split(torch.randperm(len(labels)), 64):
            optimizer.zero_grad()
            criterion(model(images[batch]), labels[batch]).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
    return model


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 8 - 1
    labels = torch.tensor(digits.target)
    flips = (torch.rand(len(labels)) < 0.4) * torch.randint(1, 10, labels.shape)
    training, test = torch.split(torch.randperm(len(labels)), 1200)
    for name, spec in LOSSES.items():
        model = train(spec, images[training], (labels + flips)[training] % 10)
        error = (model(images[test]).argmax(1) != labels[test]).float().mean()
        print(f"{name:14} test error {error:.1%}")


if __name__ == "__main__":
    main()
