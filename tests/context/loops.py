"""Each model as a plain NumPy loop over one conversation, written from its equations."""

import jax
import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def relu(x):
    return np.maximum(x, 0)


def linear(layer, x):
    return x @ layer["kernel"] + layer.get("bias", 0)


def direction(tree, index=0):
    return jax.tree.map(lambda x: x[index], tree)


def zeros(layer):
    return np.zeros(len(layer["kernel"]))


def gru(input_layer, state_layer, state, x):
    x_r, x_z, x_n = np.split(linear(input_layer, x), 3)
    h_r, h_z, h_n = np.split(linear(state_layer, state), 3)
    z = sigmoid(x_z + h_z)
    return (1 - z) * np.tanh(x_n + sigmoid(x_r + h_r) * h_n) + z * state


def run_gru(params, xs):
    p = direction(params)
    states = [zeros(p["state"])]
    for x in xs:
        states.append(gru(p["input"], p["state"], states[-1], x))
    return states[1:]


def run_lstm(p, xs):
    h = c = zeros(p["state"])
    states, cells = [], []
    for x in xs:
        i, f, g, o = np.split(linear(p["input"], x) + linear(p["state"], h), 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
        cells.append(c)
    return np.array(states), np.array(cells)


def read(scores, values):
    return softmax(np.array(scores)) @ np.array(values) if len(scores) else 0


def head(model, params, xs):
    if getattr(model, "attention", False):
        xs = np.array([read(xs @ linear(params["attention"], x), xs) for x in xs])
    return {"relu": relu, "tanh": np.tanh}[model.activation](linear(params["head"], xs))


def joined(inputs):
    return np.concatenate([inputs[name] for name in sorted(inputs)], -1)


def _score(model, p, x, g):
    if model.score == "simple":
        return g @ p["score_vector"]["kernel"][:, 0]
    if model.score == "dot":
        return g @ x
    if model.score == "concat":
        kernel = np.concatenate([p["key"]["kernel"], p["query"]["kernel"]])
        return np.tanh(np.concatenate([g, x]) @ kernel) @ p["score_vector"]["kernel"][:, 0]
    return g @ (x @ p["query"]["kernel"] + (p["query"]["bias"] if model.score == "general2" else 0))


def dialogue_rnn_one_way(model, p, xs, speakers):
    """The emotion states, and each turn's attention over earlier global states."""

    def update(name, state, x, other):
        kernel = np.concatenate([p[f"{name}_turn"]["kernel"], p[f"{name}_input"]["kernel"]])
        return gru(p[f"{name}_input"] | {"kernel": kernel}, p[f"{name}_state"], state, np.concatenate([x, other]))

    speakers = speakers if model.party_state else [0] * len(xs)
    g, e = np.zeros(model.global_size), np.zeros(model.emotion_size)
    q = {speaker: np.zeros(model.party_size) for speaker in speakers}
    history, emotions, attention = [], [], np.zeros((len(xs), len(xs)), g.dtype)
    for t, (x, s) in enumerate(zip(xs, speakers, strict=True)):
        scores = [_score(model, p, x, past) for past in history]
        attention[t, :t] = softmax(np.array(scores))
        c = np.zeros(model.global_size) + read(scores, history)
        g = update("global", g, x, q[s])
        history.append(g)
        q[s] = update("party", q[s], x, c)
        if model.listener:
            q |= {party: update("listener", q[party], x, q[s]) for party in q if party != s}
        e = gru(p["emotion_input"], p["emotion_state"], e, q[s]) if model.emotion_gru else q[s]
        emotions.append(e)
    return np.array(emotions), attention


def dialogue_rnn(model, params, inputs, speakers):
    xs = joined(inputs)
    emotions, _ = dialogue_rnn_one_way(model, direction(params), xs, speakers)
    if model.bidirectional:
        backward, _ = dialogue_rnn_one_way(model, direction(params, 1), xs[::-1], speakers[::-1])
        emotions = np.concatenate([emotions, backward[::-1]], -1)
    return head(model, params, emotions)


def memory(model, params, inputs, speakers):
    results = []
    for t, c in enumerate(inputs["main"]):
        ks = [inputs["memory"][j] for j in range(t) if speakers[j] == speakers[t]]
        for layer in range(model.layers):
            ks = run_gru(params[f"gru_{layer}"], ks)
        project = model.project or len(c) != inputs["memory"].shape[1]
        results.append(c + (linear(params["projection"], ks[-1]) if project else ks[-1]) if ks else c)
    return np.array(results)


def c_lstm(model, params, inputs, speakers):
    xs = joined(inputs)
    for layer in range(model.layers):
        p = params[f"lstm_{layer}"]
        backward = [run_lstm(direction(p, 1), xs[::-1])[0][::-1]] if model.bidirectional else []
        xs = np.concatenate([run_lstm(direction(p), xs)[0], *backward], -1)
    return head(model, params, xs)


def memnet(model, params, inputs, speakers):
    xs, results = joined(inputs), []
    for t, x in enumerate(xs):
        past = xs[max(t - model.window, 0) : t]
        z = linear(params["embedding_0"], x)
        for k in range(model.hops):
            z = z + read(linear(params[f"embedding_{k}"], past) @ z, linear(params[f"embedding_{k + 1}"], past))
        results.append(z)
    return np.array(results)


def cmn(model, params, inputs, speakers):
    xs, results = joined(inputs), []
    for t, x in enumerate(xs):
        memories = []
        for name in ("own", "other"):
            past = [
                xs[j] for j in range(max(t - model.window, 0), t) if (speakers[j] == speakers[t]) == (name == "own")
            ]
            memories.append(run_gru(params[f"{name}_memory"], np.tanh(run_gru(params[f"{name}_local"], past))))
        z = np.tanh(linear(params["query"], x))
        for _ in range(model.hops):
            z = np.tanh(z + sum(read([np.tanh(z @ m) for m in part], part) for part in memories))
        results.append(z)
    return np.array(results)


def tfn(model, params, inputs, speakers):
    results = []
    for t in range(len(speakers)):
        embedded = []
        for name in sorted(inputs):
            x = inputs[name][t]
            for layer in range(model.layers):
                x = relu(linear(params[f"embed_{name}_{layer}"], x))
            embedded.append(np.append(x, 1))
        results.append(relu(linear(params["fusion"], np.einsum("a,b,c->abc", *embedded).ravel())))
    return head(model, params, np.array(results))


def mfn(model, params, inputs, speakers):
    def network(name, x):
        return linear(params[name], relu(linear(params[f"{name}_hidden"], x)))

    def gate(name, attended, u):
        hidden = linear(direction(params[f"{name}_input"]), attended) + linear(direction(params[f"{name}_state"]), u)
        return sigmoid(linear(direction(params[name]), relu(hidden)))

    results = []
    for t in range(len(speakers)):
        lstms = [run_lstm(direction(params[f"lstm_{name}"]), inputs[name][t]) for name in sorted(inputs)]
        states, cells = (np.concatenate(parts, -1) for parts in zip(*lstms, strict=True))
        u, before = np.zeros(model.memory_size), np.zeros(cells.shape[1])
        for cell in cells:
            both, before = np.concatenate([before, cell]), cell
            attended = softmax(network("attention", both)) * both
            u = gate("keep", attended, u) * u + gate("write", attended, u) * np.tanh(network("proposal", attended))
        results.append(np.concatenate([states[-1], u]))
    return head(model, params, np.array(results))


def none(model, params, inputs, speakers):
    return joined(inputs)


def layer_norm(p, x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * p["scale"] + p["bias"]


def skaig(model, params, inputs, speakers):
    count, edges = len(speakers), []
    for i, speaker in enumerate(speakers):
        earlier = [j for j in range(i) if speakers[j] == speaker]
        edges += [(i, i, "x_effect")] + [(i, j, "x_intent") for j in earlier[-model.window :]]
        for other in set(speakers):
            later = [j for j in range(i + 1, count) if speakers[j] == other]
            edges += [(i, j, "x_want" if other == speaker else "o_want") for j in later[: model.window]]

    def knowledge(i, relation):
        if "relations" in params:
            return params["relations"][["x_effect", "x_intent", "x_want", "o_want"].index(relation)]
        return linear(params["knowledge"], inputs[relation][i])

    def update(p, j, own, nodes):
        sent = [(own if i == j else nodes[i], linear(p["edge"], knowledge(i, r))) for i, to, r in edges if to == j]
        keys, values = (np.array([linear(p[name], x) + f for x, f in sent]) for name in ("key", "value"))
        heads = zip(*(np.split(y, model.heads, -1) for y in (linear(p["query"], own), keys, values)), strict=True)
        m, r = np.concatenate([read(k @ q / len(q) ** 0.5, v) for q, k, v in heads]), linear(p["root"], own)
        beta = sigmoid(linear(p["gate"], np.concatenate([m, r, m - r])))
        x = layer_norm(p["attention_norm"], beta * r + (1 - beta) * m)
        change = linear(p["feed_forward_out"], relu(linear(p["feed_forward_in"], x)))
        return layer_norm(p["feed_forward_norm"], x + change)

    nodes, own = (linear(params["projection"], x) for x in (inputs["main"], inputs.get("stand_ins", inputs["main"])))
    for p in (params[f"layer_{i}"] for i in range(model.layers)):
        nodes, own = ([update(p, j, x[j], nodes) for j in range(count)] for x in (nodes, own))
    return np.array(own)


skaig_learned_edges = skaig
