"""The English knowledge base (KB): its entities and their aliases."""

from softgaz.kb.entities import KB

__all__ = ["KB"]
