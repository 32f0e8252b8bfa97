"""The simulator.

scenes/     what a camera sees: scenarios, scenery, the renderer and the ground truth
aircraft/   what jink commands: the copter's dynamics and its autopilot
trials/     both together, in closed loop with jink
"""
