"""What the plug-ins for other compilers share."""
