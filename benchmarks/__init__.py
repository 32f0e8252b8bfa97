"""`jink bench`, `jink score` and `jink envelope`: jink measured beside its peers."""
