"""The one implementation of the stores. A back end supplies only a `Database`."""
