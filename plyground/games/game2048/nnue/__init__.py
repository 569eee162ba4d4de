"""A neural network of 2048's afterstate values that runs and learns as machine code.

Like the NNUE networks of shogi and chess (Nasu, 2018), it has a large and sparse first layer and
small dense ones. docs/valuenet.md explains the design.
"""
