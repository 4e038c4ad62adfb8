"""Describing, digesting, copying and saving the objects that users write themselves."""
