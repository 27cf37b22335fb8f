"""The study's procedure in torch: MSE on tanh units, the adaptive rate, and the test error after
each epoch.

Each peer is given its rows already split and standardised, which losskit does within its time.
Arrays have a leading axis of networks. `layers` is a list of (weights [in, out], biases [1, out]).
"""

import itertools

import torch

FIRST_STEP, GROWTH, SHRINKAGE = 0.05, 1.2, 0.2


def draw_networks(features, labels, widths, networks):
    targets = 2.0 * torch.nn.functional.one_hot(labels)[:, -widths[-1] :] - 1
    orders = torch.stack([torch.randperm(len(labels)) for _ in range(networks)])
    train, test = orders.chunk(2, dim=1)
    mean, deviation = features[train].mean(1, keepdim=True), features[train].std(1, keepdim=True)
    layers = [
        tuple(torch.empty(networks, rows, outputs).uniform_(-0.1, 0.1) for rows in (inputs, 1))
        for inputs, outputs in itertools.pairwise(widths)
    ]
    scaled = [(features[rows] - mean) / deviation for rows in (train, test)]
    return layers, scaled[0], targets[train], scaled[1], labels[test]


def torch_batched(layers, x, t, test_x, test_labels, epochs):
    def logits(parameters, a):
        for i in range(0, len(parameters), 2):
            a = torch.baddbmm(parameters[i + 1], a.tanh() if i else a, parameters[i])
        return a

    def evaluate(parameters):
        parameters = [p.requires_grad_() for p in parameters]
        loss = (logits(parameters, x).tanh() - t).square().mean((1, 2), keepdim=True)
        gradients = torch.autograd.grad(loss.sum(), parameters)
        return [loss.detach(), *(p.detach() for p in parameters), *gradients]

    count = 2 * len(layers)
    state = evaluate([p.clone() for layer in layers for p in layer])
    rate = FIRST_STEP / sum(g.square().sum((1, 2), keepdim=True) for g in state[-count:]).sqrt()
    errors = []
    for _ in range(epochs):
        steps = zip(state[1:-count], state[-count:], strict=True)
        trial = evaluate([p - rate * g for p, g in steps])
        fell = trial[0] <= state[0]
        state = [torch.where(fell, new, old) for new, old in zip(trial, state, strict=True)]
        rate = rate * torch.where(fell, GROWTH, SHRINKAGE)
        z = logits(state[1:-count], test_x)
        predicted = z.argmax(2) if z.shape[2] > 1 else z[..., 0] > 0
        errors.append((predicted != test_labels).float().mean())
    return torch.stack(errors)


def torch_single(layers, x, t, test_x, test_labels, epochs):
    """One network, whose arrays have no leading axis."""

    def logits(parameters, a):
        for i in range(0, len(parameters), 2):
            a = torch.addmm(parameters[i + 1], a.tanh() if i else a, parameters[i])
        return a

    def evaluate(parameters):
        parameters = [p.requires_grad_() for p in parameters]
        loss = torch.nn.functional.mse_loss(logits(parameters, x).tanh(), t)
        gradients = torch.autograd.grad(loss, parameters)
        return loss.item(), [p.detach() for p in parameters], gradients

    loss, parameters, gradients = evaluate([p.clone() for layer in layers for p in layer])
    rate = FIRST_STEP / sum(g.square().sum() for g in gradients).sqrt().item()
    errors, error = [], torch.tensor(1.0)
    for _ in range(epochs):
        trial = evaluate([p.sub(g, alpha=rate) for p, g in zip(parameters, gradients, strict=True)])
        rate *= GROWTH if trial[0] <= loss else SHRINKAGE
        if trial[0] <= loss:
            loss, parameters, gradients = trial
            z = logits(parameters, test_x)
            predicted = z.argmax(1) if z.shape[1] > 1 else z[:, 0] > 0
            error = (predicted != test_labels).float().mean()
        errors.append(error)
    return torch.stack(errors)


def torch_loop(layers, *data, epochs):
    curves = [
        torch_single([(w[i], b[i]) for w, b in layers], *(array[i] for array in data), epochs)
        for i in range(len(data[0]))
    ]
    return torch.stack(curves).mean(0)
