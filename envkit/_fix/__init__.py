"""Repairing any environment, and taking a repair back.

`needs` decides what to change, `resolve` picks exact packages, `staging` fetches them beside the
environment's files, and `journal` swaps them in so that every step can be undone.
"""
