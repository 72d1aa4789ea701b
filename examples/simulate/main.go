// Simulate makes data whose truth is known, to try a method or plan a study.
//
//	go run ./examples/simulate --demo
//
// Each kind of data is a subcommand in a file of its own.
package main

import "github.com/ramus-phylo/ramus/examples/cli"

var program = cli.Program{
	Name:    "simulate",
	About:   "Simulate data whose truth is known.",
	Default: "families",
	Commands: []cli.Program{
		families,
		genealogy,
		geneTrees,
	},
}

func main() { program.Main() }
