"""Blocks that behave as those on disk or on other machines do."""

import pickle

from clusterflow.clustering.core.blocks import Blocks, central_point, pack_block


class ForgetfulBlocks(Blocks):
    """Blocks of an odd length, which remember nothing between visits and receive their work pickled."""

    def __init__(self, X, length=333):
        self.n_rows, self.dtype, self.origin = len(X), X.dtype, central_point(X)
        self.blocks = [pack_block(X[i : i + length], self.origin, i, X.dtype) for i in range(0, len(X), length)]

    def map(self, function, *arguments):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        return [function(block._replace(memory={}), *arguments) for block in self.blocks]
