package tree_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

// drawRootedTrees draws trees on the same few tips, so that clades recur.
func drawRootedTrees(t *rapid.T, count int) []*tree.Tree {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 2))
	tips := rapid.IntRange(1, 9).Draw(t, "tips")
	trees := make([]*tree.Tree, count)
	for i := range trees {
		trees[i] = randomTree(rng, tips, func() int { return []int{1, 2, 2, 2, 2, 3}[rng.IntN(6)] })
		trees[i].Rooting = tree.Rooted
	}
	return trees
}

func TestRobinsonFouldsMatchesSetsOfNames(t *testing.T) {
	difference := func(a, b []string) (n int) {
		for _, x := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) {
			if x != "" && slices.Contains(a, x) != slices.Contains(b, x) {
				n++
			}
		}
		return n
	}
	cladeNames := func(t *tree.Tree) (names []string) {
		for _, clade := range clades(t) {
			names = append(names, strings.Join(clade, " "))
		}
		return names
	}
	rapid.Check(t, func(t *rapid.T) {
		pair := drawRootedTrees(t, 2)
		a, b := pair[0], pair[1]
		if got, err := tree.RobinsonFoulds(a, b); err != nil || got != difference(cladeNames(a), cladeNames(b)) {
			t.Fatalf("clades of %v and %v: got %v, %v", a, b, got, err)
		}
		if got, err := tree.RobinsonFouldsUnrooted(a, b); err != nil || got != difference(splits(a), splits(b)) {
			t.Fatalf("splits of %v and %v: got %v, %v", a, b, got, err)
		}
	})
}

func TestRobinsonFouldsErrors(t *testing.T) {
	for other, want := range map[string]string{
		"(a,b);":         `second tree lacks "c"`,
		"((a,b),(c,d));": `first tree lacks "d"`,
		"((a,b),(c,c));": `both named "c"`,
		"(a,b,c);":       "unrooted",
	} {
		_, err := tree.RobinsonFoulds(parse(t, "((a,b),c);"), parse(t, other))
		wantError(t, err, want)
	}
}

// reusing yields the trees through one Tree, which it overwrites each time.
func reusing(trees []*tree.Tree) iter.Seq2[*tree.Tree, error] {
	var shared tree.Tree
	return func(yield func(*tree.Tree, error) bool) {
		for _, t := range trees {
			shared.Nodes = append(shared.Nodes[:0], t.Nodes...)
			if shared.Root, shared.Rooting = t.Root, t.Rooting; !yield(&shared, nil) {
				return
			}
		}
	}
}

// cladeHeights finds the common ancestor of a clade in each tree by search. It
// returns all their heights, and those of the ancestors that have no other tip.
func cladeHeights(trees []*tree.Tree, clade []string) (all, own []float64) {
	for _, t := range trees {
		below, depths := clades(t), t.Depths()
		for _, v := range t.Postorder() {
			if !slices.ContainsFunc(clade, func(name string) bool { return !slices.Contains(below[v], name) }) {
				all = append(all, slices.Max(depths)-depths[v])
				if len(below[v]) == len(clade) {
					own = append(own, all[len(all)-1])
				}
				break
			}
		}
	}
	slices.Sort(own)
	return all, own
}

func mean(xs []float64) (m float64) {
	for _, x := range xs {
		m += x / float64(len(xs))
	}
	return m
}

func logCredibility(t *tree.Tree, among []*tree.Tree) (sum float64) {
	for v, clade := range clades(t) {
		if len(t.Nodes[v].Children) > 1 {
			_, own := cladeHeights(among, clade)
			sum += math.Log(float64(len(own)) / float64(len(among)))
		}
	}
	return sum
}

func wantAnnotation(t failer, node *tree.Node, key string, want ...float64) {
	t.Helper()
	text, _ := node.Annotation(key)
	fields := strings.Split(strings.Trim(text, "{}"), ",")
	if !slices.EqualFunc(fields, want, func(field string, w float64) bool {
		x, err := strconv.ParseFloat(field, 64)
		return err == nil && math.Abs(x-w) < 1e-12
	}) {
		t.Fatalf("%s is %q, want %v", key, text, want)
	}
}

func TestMaxCladeCredibilityMatchesBruteForce(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		opt := tree.MCCOptions{
			BurnIn:  rapid.IntRange(0, 2).Draw(t, "burn-in"),
			Heights: tree.Heights(rapid.IntRange(0, 3).Draw(t, "heights")),
		}
		trees := drawRootedTrees(t, opt.BurnIn+rapid.IntRange(1, 10).Draw(t, "trees"))
		got, err := tree.MaxCladeCredibility(ctx, reusing(trees), opt)
		check(t, errors.Join(err, got.Tree.Validate()))

		kept := trees[opt.BurnIn:]
		index, best := 0, math.Inf(-1)
		for i, tr := range kept {
			if score := logCredibility(tr, kept); score > best+1e-9 {
				index, best = opt.BurnIn+i, score
			}
		}
		if d, err := tree.RobinsonFoulds(got.Tree, trees[index]); err != nil || d != 0 ||
			got.Index != index || got.Trees != len(kept) || math.Abs(got.LogCredibility-best) > 1e-12 {
			t.Fatalf("got %+v, want tree %d with %v", got, index, best)
		}

		heights := make([]float64, len(got.Tree.Nodes))
		for v, clade := range clades(got.Tree) {
			node := &got.Tree.Nodes[v]
			all, own := cladeHeights(kept, clade)
			wantAnnotation(t, node, "height", mean(own))
			if heights[v] = mean(all); node.IsTip() {
				continue
			}
			n := len(own)
			median := mean(own[(n-1)/2 : n/2+1])
			wantAnnotation(t, node, "posterior", float64(n)/float64(len(kept)))
			wantAnnotation(t, node, "height_median", median)
			wantAnnotation(t, node, "height_range", own[0], own[n-1])
			heights[v] = []float64{mean(all), median, mean(own), 0}[opt.Heights]
		}
		switch opt.Heights {
		case tree.KeepHeights:
			wantDistances(t, got.Tree, trees[index], 0)
			return
		case tree.CommonAncestorHeights:
			check(t, got.Tree.CheckLengths())
		}
		for v, parent := range got.Tree.Parents() {
			if parent >= 0 && math.Abs(got.Tree.Nodes[v].Length-(heights[parent]-heights[v])) > 1e-12 {
				t.Fatalf("node %d of %v should be at height %v", v, got.Tree, heights[v])
			}
		}
	})
}

func TestHeightIntervalIsTheShortest(t *testing.T) {
	var trees []*tree.Tree
	for _, height := range []int{30, 1, 12, 10, 11, 13, 18, 5, 40, 14} {
		trees = append(trees, parse(t, fmt.Sprintf("(a:%d,b:%[1]d);", height)))
	}
	got, err := tree.MaxCladeCredibility(t.Context(), reusing(trees), tree.MCCOptions{Mass: 0.58})
	check(t, err)
	wantAnnotation(t, &got.Tree.Nodes[got.Tree.Root], "height_58%_HPD", 10, 18)
}

func TestMaxCladeCredibilityErrors(t *testing.T) {
	const good = "((a:1,b:1):1,c:2);"
	text := func(s string) iter.Seq2[*tree.Tree, error] {
		return func(yield func(*tree.Tree, error) bool) { tree.Scan(strings.NewReader(s))(yield) }
	}
	for second, want := range map[string]string{
		"((a:1,b:1):1,d:2);": `tip "d" is not in the first tree (sample 2)`,
		"((a:1,b:1):1,a:2);": `two tips are named "a"`,
		"(a:1,b:1);":         `tip "c" of the first tree is missing`,
		"(a:1,b:1,c:1);":     "unrooted",
		"((a:1,b):1,c:2);":   `"b" has no length`,
		"((a:1":              io.ErrUnexpectedEOF.Error(),
	} {
		_, err := tree.MaxCladeCredibility(t.Context(), text(good+second), tree.MCCOptions{})
		wantError(t, err, want)
	}
	for want, opt := range map[string]tree.MCCOptions{
		"the burn-in is 1": {BurnIn: 1},
		"negative burn-in": {BurnIn: -1},
		"not 95":           {Mass: 95},
		"unknown choice":   {Heights: 9},
	} {
		_, err := tree.MaxCladeCredibility(t.Context(), text(good), opt)
		wantError(t, err, want)
	}

	next := good
	changing := func(yield func(*tree.Tree, error) bool) {
		text(next)(yield)
		next = "((a:1,c:1):1,b:2);"
	}
	for _, trees := range []iter.Seq2[*tree.Tree, error]{tree.Scan(strings.NewReader(good)), changing} {
		_, err := tree.MaxCladeCredibility(t.Context(), trees, tree.MCCOptions{})
		wantError(t, err, "the same each time")
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tree.MaxCladeCredibility(ctx, text(good), tree.MCCOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled call gives %v", err)
	}
}

// Shuffling the tips of one shape makes nearly every clade new, the worst case
// for both time and memory.
func BenchmarkMaxCladeCredibility(b *testing.B) {
	const tips, count = 2500, 2000
	tr, names := randomTree(rand.New(rand.NewPCG(1, 2)), tips, binary), numberedNames(tips)
	trees := func(yield func(*tree.Tree, error) bool) {
		rng := rand.New(rand.NewPCG(3, 4))
		for range count {
			for v, i := range rng.Perm(tips) {
				tr.Nodes[v].Label = names[i]
			}
			if !yield(tr, nil) {
				return
			}
		}
	}
	for b.Loop() {
		_, err := tree.MaxCladeCredibility(b.Context(), trees, tree.MCCOptions{})
		check(b, err)
	}
}
