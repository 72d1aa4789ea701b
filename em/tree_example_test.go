package em_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func ExampleFitTree() {
	t, err := tree.Parse("((oak,beech),elm,ash);")
	if err != nil {
		log.Fatal(err)
	}
	data := em.TreeData{Tree: t, Alignment: seq.Alignment{Rows: []seq.Sequence{
		{Name: "oak", Letters: "ACGTTGCAAGCTTACGGATCCATGCAAT"},
		{Name: "beech", Letters: "ACGTTGCAGGCTTACGGATCCATGCAAT"},
		{Name: "elm", Letters: "ACATTGCAAGCTCACGGATCCTTGCAAT"},
		{Name: "ash", Letters: "ACATTGTAAGCTCACGGA--CATGCAGT"},
	}}}
	model, err := em.ParseModel("HKY", em.ModelOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fit, err := em.FitTree(context.Background(), data, em.TreeOptions{Model: model})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("log-likelihood %.2f, kappa %.0f\n", fit.LogLikelihood, *fit.Estimates.Kappa)
	for _, b := range fit.AtBound {
		fmt.Println("on a bound:", b.Parameter)
	}
	// Output:
	// log-likelihood -64.91, kappa 11
	// on a bound: length of the branch above "oak"
}
