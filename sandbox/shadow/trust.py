from cowtask.sandbox.shadow.frozen import damaged_paths as damaged_paths
from cowtask.sandbox.shadow.frozen import is_sound as is_sound
from cowtask.sandbox.shadow.frozen import mark_damaged as mark_damaged
