"""The built-in actors, the libraries that they share, and the clients."""

BUILT_IN = {
    "agent": "mnemobus.actors.agent.actor:Agent",
    "thinking": "mnemobus.actors.thinking.actor:ThinkingOrchestrator",
    "context": "mnemobus.actors.context.actor:ContextEngine",
    "model": "mnemobus.actors.model.actor:Model",
    "memory": "mnemobus.actors.memory.actor:Memory",
    "knowledge": "mnemobus.actors.knowledge.actor:Knowledge",
    "skills": "mnemobus.actors.skills.actor:Skills",
    "graph": "mnemobus.actors.graph.actor:GraphRecorder",
    "history": "mnemobus.actors.interactive.actor:HistoryKeeper",
    "embedder": "mnemobus.actors.embedder.actor:Embedder",
}
"""Named rather than imported, so that a process loads only the actors that it runs."""

MODEL_FILES = "mnemobus.actors.embedder.files"
"""The module whose `prepare` runs before a hub starts, where its progress can be seen."""

__all__: list[str] = []
