"""Embeddings and reranking on onnxruntime."""

__all__: list[str] = []
