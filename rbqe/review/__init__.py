"""The reviewer's page, and the server behind it."""
