"""Embeddings and reranking on onnxruntime."""
