"""The shares in which sources mix: the prior and posterior, the model, and its self-test."""
