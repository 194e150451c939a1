/* The kinds of `edit`, in the order of the help. KIND(x) is the command `edit_x_command`. This file
 * is included once for each use of the list. */
KIND(dim)
KIND(outputs)
KIND(inputs)
KIND(rename)
KIND(remove)
KIND(node)
KIND(fold)
KIND(f16)
KIND(bf16)
KIND(restore)
