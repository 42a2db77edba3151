"""The installers that download for cushim, and so with the user's own index settings."""
