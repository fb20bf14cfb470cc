from agenarc._base.values import with_ordered_sets

__all__ = ["with_ordered_sets"]
