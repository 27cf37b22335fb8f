"""Trains a torch model with E_Exp in a loop of your own."""

from pathlib import Path

import numpy as np
import torch

import losskit


def main() -> None:
    torch.manual_seed(0)

    table = np.loadtxt(Path(__file__).parent / "data/wdbc.csv", str, delimiter=",", skiprows=1)
    features = torch.from_numpy(table[:, :-1].astype(np.float32))
    targets = torch.where(torch.from_numpy(table[:, -1:] == "M"), 1.0, -1.0)
    train, test = torch.randperm(len(table)).chunk(2)
    features = (features - features[train].mean(0)) / features[train].std(0)

    model = torch.nn.Sequential(
        torch.nn.Linear(features.shape[1], 3),
        torch.nn.Tanh(),
        torch.nn.Linear(3, 1),
        torch.nn.Tanh(),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    criterion = losskit.nn.ExpLoss(tau=-1.2)
    for _ in range(100):
        optimizer.zero_grad()
        loss = criterion(model(features[train]), targets[train])
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()

    error = (model(features[test]).sign() != targets[test]).float().mean()
    print(f"test error: {error:.1%}")


if __name__ == "__main__":
    main()
