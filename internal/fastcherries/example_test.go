package fastcherries_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/internal/fastcherries"
)

func ExamplePairer() {
	rows := [][]uint16{{0, 0, 0, 0}, {2, 2, 3, 3}, {0, 0, 0, 1}, {2, 2, 3, 1}}
	pairs, err := fastcherries.NewPairer(rows, 4).Pair(context.Background(), rand.New(rand.NewPCG(1, 1)))
	fmt.Println(slices.Contains(pairs, [2]int{0, 2}), slices.Contains(pairs, [2]int{1, 3}), err)
	// Output: true true <nil>
}
