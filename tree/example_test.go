package tree_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/ramus-phylo/ramus/tree"
)

// A value for each node is a slice, filled from the tips to the root.
func Example() {
	t, err := tree.Parse("((oak:1,beech:1)Fagales:2,'red ash':3)root;")
	if err != nil {
		log.Fatal(err)
	}
	tips := make([]int, len(t.Nodes))
	for _, v := range t.Postorder() {
		node := &t.Nodes[v]
		if node.IsTip() {
			tips[v] = 1
			continue
		}
		for _, c := range node.Children {
			tips[v] += tips[c]
		}
		fmt.Println(node.Label, tips[v])
	}
	// Output:
	// Fagales 2
	// root 3
}

// A tree can be filled in directly, with its nodes in any order.
func ExampleTree() {
	t := &tree.Tree{Root: 2, Nodes: []tree.Node{
		{Label: "oak", Length: 0.1, HasLength: true},
		{Label: "red ash", Length: 0.2, HasLength: true},
		{Children: []int{0, 1}},
	}}
	if err := tree.WriteNewick(os.Stdout, t); err != nil {
		log.Fatal(err)
	}
	// Output: (oak:0.1,'red ash':0.2);
}

func ExampleScan() {
	r := strings.NewReader("((oak:1,elm:1):1,yew:2);\n((oak:1,yew")
	for t, err := range tree.Scan(r) {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			fmt.Println(err) // the trees so far are good
			break
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(t.TipNames(), t.Length())
	}
	// Output:
	// [oak elm yew] 5
	// tree: line 2: the file ends inside tree 2: unexpected EOF
}

func ExampleNexusWriter() {
	w, err := tree.NewNexusWriter(os.Stdout, []string{"oak", "red ash"})
	if err != nil {
		log.Fatal(err)
	}
	t, err := tree.Parse("('red ash':0.5,oak[&rate=1.5]:0.5);")
	if err != nil {
		log.Fatal(err)
	}
	t.Name = "STATE_0"
	if err := errors.Join(w.Write(t), w.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// #NEXUS
	// Begin taxa;
	// 	Dimensions ntax=2;
	// 	Taxlabels
	// 		oak
	// 		'red ash'
	// 		;
	// End;
	// Begin trees;
	// 	Translate
	// 		1 oak,
	// 		2 'red ash'
	// ;
	// tree STATE_0 = [&R] (2:0.5,1[&rate=1.5]:0.5);
	// End;
}

func ExamplePlainNames() {
	names := []string{"Ward's, no. 2", "red ash", "red_ash"}
	fmt.Printf("%q\n%q\n", tree.FragileNames(names), tree.PlainNames(names))
	// Output:
	// ["Ward's, no. 2"]
	// ["Ward_s_no._2" "red_ash_2" "red_ash"]
}

// The support of 95 is for the split between {a, b} and the rest, before and after.
func ExampleTree_RootOutgroup() {
	t, err := tree.Parse("(a:1,b:1,(c:1,d:4)95:2);")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.RootOutgroup("d"))
	fmt.Println(t.RootMidpoint())
	// Output:
	// (d:2,(c:1,(a:1,b:1)95:2):2); <nil>
	// (d:3.5,(c:1,(a:1,b:1)95:2):0.5); <nil>
}

func ExampleTree_Prune() {
	t, err := tree.Parse("((oak:1,elm:1):2,yew:3);")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Prune(func(name string) bool { return name != "elm" }))
	// Output: (oak:3,yew:3); <nil>
}

func ExampleTree_Cherries() {
	t, err := tree.Parse("((a:1,(b:1,c:1):1):1,d:3,e:1);")
	if err != nil {
		log.Fatal(err)
	}
	cherries, err := t.Cherries()
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range cherries {
		fmt.Println(t.Nodes[c.A].Label, t.Nodes[c.B].Label, c.Distance)
	}
	// Output:
	// b c 2
	// a d 5
}

func ExampleNeighborJoining() {
	distances := [][]float64{{}, {3}, {8, 9}, {9, 10, 7}}
	fmt.Println(tree.NeighborJoining(context.Background(), []string{"a", "b", "c", "d"},
		func(i, j int) float64 { return distances[i][j] }))
	// Output: ((a:1,b:2):4,c:3,d:4); <nil>
}

func ExampleRobinsonFoulds() {
	a, errA := tree.Parse("((a,b),(c,d));")
	b, errB := tree.Parse("(a,(b,(c,d)));")
	if err := errors.Join(errA, errB); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tree.RobinsonFoulds(a, b))
	fmt.Println(tree.RobinsonFouldsUnrooted(a, b))
	// Output:
	// 2 <nil>
	// 0 <nil>
}

func ExampleMaxCladeCredibility() {
	const sampled = `((a:1,c:1):3,b:4); ((a:1,b:1):3,c:4); ((a:2,b:2):2,c:4); ((a:3,b:3):5,c:8);`
	// The trees are read more than once. For a file, use tree.ScanFile(path).
	trees := func(yield func(*tree.Tree, error) bool) { tree.Scan(strings.NewReader(sampled))(yield) }
	mcc, err := tree.MaxCladeCredibility(context.Background(), trees, tree.MCCOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for v, node := range mcc.Tree.Nodes {
		if posterior, ok := node.Annotation("posterior"); ok {
			interval, _ := node.Annotation("height_95%_HPD")
			fmt.Println(mcc.Tree.Describe(v), posterior, interval)
		}
	}
	// Output:
	// the ancestor of "a" and "c" 1.0 {4.0,8.0}
	// the ancestor of "a" and "b" 0.75 {1.0,3.0}
}
