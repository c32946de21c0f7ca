"""What `samebytes plan` works out, for a CSV of buffers or for each kernel of a program."""

from samebytes.planning.picture import draw_plans
from samebytes.planning.plan import Plan
from samebytes.planning.planner import plan_kernels
from samebytes.planning.tables import plan_table

__all__ = ["Plan", "draw_plans", "plan_kernels", "plan_table"]
