"""One file for each format of stored masks. Keep their imports light: every command that reads masks loads them all."""
