"""The providers that bosal knows. Users override these, or add their own, under `[providers.NAME]`."""

from bosal.config.providers import Vendor

VENDORS = {"custom": Vendor(key_variables=("BOSAL_API_KEY",))}
