from cowtask.sandbox.shadow.shadows import Shadow as Shadow
from cowtask.sandbox.shadow.shadows import shadow_type as shadow_type
