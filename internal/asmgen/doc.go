// Package asmgen holds the programs that write ramus's assembly, one folder a
// kernel. It is a module of its own so that users do not depend on avo. Run
// "go generate ./..." here and commit the output.
package asmgen
