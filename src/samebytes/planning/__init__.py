"""What `samebytes plan` works out.

In: a CSV of buffers, or a program. Out: a `Plan` for the table or for each kernel, as text or a
picture. It imports `memory` and `analysis`, and asks `lowering` what a Vulkan shader takes.
"""

from samebytes.planning.picture import draw_plans
from samebytes.planning.plan import Plan
from samebytes.planning.planner import plan_kernels
from samebytes.planning.tables import plan_table

__all__ = ["Plan", "draw_plans", "plan_kernels", "plan_table"]
