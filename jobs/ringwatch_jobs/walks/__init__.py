"""M1 of TGEditor: task-guided temporal random walks on the graph of parties."""
