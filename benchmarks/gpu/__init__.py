"""One check of qjax on a GPU. On a CPU it runs the same parts at small sizes."""
