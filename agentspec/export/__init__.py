"""Other faces of a verified CV: the site, the A2A card and the MCP server. Internal."""
