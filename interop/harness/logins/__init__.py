"""Stand-ins for the clouds' sign-in services, each with a store that notes whom it is called by."""
