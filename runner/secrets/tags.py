"""The former home of these names."""

from cowtask.runner.secrets.masks import foreign_masks, masks_in, retagged

__all__ = ["foreign_masks", "masks_in", "retagged"]
