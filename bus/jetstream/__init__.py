"""The bus on NATS JetStream. No broker of ours runs: each process carries out the requests itself."""
