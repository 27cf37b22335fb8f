"""The procedure of study_peers.py in JAX."""

import jax
import jax.numpy as jnp
from study_peers import FIRST_STEP, GROWTH, SHRINKAGE


def jax_single(network, epochs, samples_last):
    layers, x, t, test_x, test_labels = network

    def logits(layers, a):
        for i, (w, b) in enumerate(layers):
            a = jnp.tanh(a) if i else a
            a = w.T @ a + b.T if samples_last else a @ w + b
        return a

    evaluate = jax.value_and_grad(lambda p: jnp.mean((jnp.tanh(logits(p, x)) - t) ** 2))

    def epoch(carry, _):
        (layers, loss, gradient), rate = carry
        moved = jax.tree.map(lambda p, g: p - rate * g, layers, gradient)
        trial = moved, *evaluate(moved)
        fell = trial[1] <= loss
        state = jax.tree.map(lambda new, old: jnp.where(fell, new, old), trial, carry[0])
        z, axis = logits(state[0], test_x), 0 if samples_last else 1
        predicted = z.argmax(axis) if z.shape[axis] > 1 else z.squeeze(axis) > 0
        error = jnp.mean(predicted != test_labels)
        return (state, rate * jnp.where(fell, GROWTH, SHRINKAGE)), error

    loss, gradient = evaluate(layers)
    rate = FIRST_STEP / jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradient)))
    return jax.lax.scan(epoch, ((layers, loss, gradient), rate), length=epochs)[1]


def jax_form(networks, epochs, combine, samples_last, per_core):
    """A function that returns the mean test error of each epoch. Its first call compiles.

    `per_core` gives each core a JAX device and a share of the networks.
    """
    layers, *matrices, test_labels = jax.tree.map(lambda x: x.numpy(force=True), networks)
    matrices = [m.transpose(0, 2, 1).copy() if samples_last else m for m in matrices]
    arrays = layers, *matrices, test_labels.astype("int32")

    def single(network):
        return jax_single(network, epochs, samples_last)

    train = jax.vmap(single) if combine == "vmap" else lambda batch: jax.lax.map(single, batch)
    if per_core:
        mesh, split = jax.sharding.Mesh(jax.devices(), "cores"), jax.sharding.PartitionSpec("cores")
        train = jax.shard_map(train, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        arrays = jax.device_put(arrays, jax.sharding.NamedSharding(mesh, split))
    else:
        arrays = jax.device_put(arrays)
    compiled = jax.jit(lambda batch: train(batch).mean(0))
    return lambda: compiled(arrays).block_until_ready()
