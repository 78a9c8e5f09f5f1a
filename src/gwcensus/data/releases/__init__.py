"""The public LVK releases: which events they count, where their files are, and the local cache of them."""
