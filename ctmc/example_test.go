package ctmc_test

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func Example() {
	m, err := ctmc.HKY85(4, []float64{0.3, 0.2, 0.2, 0.3})
	if err != nil {
		log.Fatal(err)
	}
	p := m.Transition(nil, 0.1)
	fmt.Printf("from A to A, C, G, T: %.4f\n", p[:4])
	// Output:
	// from A to A, C, G, T: [0.9172 0.0132 0.0497 0.0199]
}

func ExampleGY94() {
	mitochondrial, err := seq.Codons(2)
	if err != nil {
		log.Fatal(err)
	}
	m, err := ctmc.GY94(mitochondrial, 10, 0.05, nil)
	if err != nil {
		log.Fatal(err)
	}
	omega, _ := m.Omega()
	fmt.Printf("%d codons, dN/dS %.2f\n", m.Size(), omega)
	// Output:
	// 60 codons, dN/dS 0.05
}

func ExampleNamed() {
	m, err := ctmc.Named("wag", seq.Protein)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s has %.1f%% alanine\n", m.Name(), 100*m.Freq(0))

	_, err = ctmc.Named("wag", seq.DNA)
	fmt.Println(err)
	// Output:
	// WAG has 8.7% alanine
	// ctmc: wag is a model for the protein alphabet, not for dna
}

// A site that ends as it began may still have changed on the way.
func ExampleModel_Expect() {
	const a, g = 0, 2
	m, err := ctmc.K80(4)
	if err != nil {
		log.Fatal(err)
	}
	s, err := m.Expect(a, a, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("time in A, C, G, T: %.3f\n", s.Dwell)
	fmt.Printf("changes from A to G: %.3f\n", s.Jumps[a*4+g])
	// Output:
	// time in A, C, G, T: [0.922 0.007 0.064 0.007]
	// changes from A to G: 0.195
}

func ExampleBridge() {
	m := ctmc.JC69(seq.Binary)
	bridge := ctmc.NewBridge(m)
	counts := []float64{ // of the first and the last state at 100 sites
		45, 5,
		10, 40,
	}
	if err := bridge.Add(counts, 0.2); err != nil {
		log.Fatal(err)
	}
	s := ctmc.NewStats(m.Size())
	bridge.AddTo(&s)
	fmt.Printf("start %.0f, dwell %.2f, jumps %.2f\n", s.Start, s.Dwell, s.Jumps)
	// Output:
	// start [50 50], dwell [10.49 9.51], jumps [0.00 6.78 11.78 0.00]
}

func ExampleModel_Simulate() {
	t, err := tree.Parse("((oak:0.1,elm:0.1):0.1,fir:0.4);")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := ctmc.LG().Simulate(rand.New(rand.NewPCG(1, 2)), t, 30)
	if err != nil {
		log.Fatal(err)
	}
	for _, tip := range t.Tips() {
		fmt.Println(t.Nodes[tip].Label, seq.Protein.Decode(rows[tip]))
	}
	// Output:
	// oak IILHKGSLMQKYNPFPFIPLRLLQPGTPAK
	// elm IILHRGSLIQKYNPFPFLVLKLLQPGTPAK
	// fir MLLHSGSEVQKYNYFSFLVIKWLSPGRLAK
}

func ExampleWriteModel() {
	if err := ctmc.WriteModel(os.Stdout, ctmc.JC69(seq.Binary)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {
	//   "format": "ramus-model",
	//   "version": 1,
	//   "substitution": {
	//     "name": "JC69",
	//     "alphabet": "binary",
	//     "classes": [
	//       {
	//         "weight": 1,
	//         "exchangeabilities": [2],
	//         "frequencies": [0.5, 0.5]
	//       }
	//     ]
	//   }
	// }
}
