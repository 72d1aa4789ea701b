package tree

import (
	"errors"
	"fmt"
	"slices"
)

// RobinsonFoulds counts the clades that are in just one of two rooted trees
// (Robinson and Foulds 1981). Tips are matched by name, and both trees must have
// the same n. The result lies between 0 and 2(n − 2); some programs report half
// of it. It takes linear time (Day 1985).
func RobinsonFoulds(a, b *Tree) (int, error) {
	if _, err := sameTips(a, b); err != nil {
		return 0, err
	}
	if !a.IsRooted() || !b.IsRooted() {
		return 0, errors.New("tree: an unrooted tree has no clades: root it on an outgroup, or compare splits with RobinsonFouldsUnrooted")
	}
	return cladeDistance(a, b), nil
}

// RobinsonFouldsUnrooted is [RobinsonFoulds] for splits, wherever the roots are.
// The result lies between 0 and 2(n − 3).
func RobinsonFouldsUnrooted(a, b *Tree) (int, error) {
	tipsOfB, err := sameTips(a, b)
	if err != nil || len(tipsOfB) < 4 {
		return 0, err
	}
	// Seen from one tip, each split is a clade.
	tip := a.Tips()[0]
	if b, err = b.RootAt(tipsOfB[a.Nodes[tip].Label], 0); err != nil {
		return 0, err
	}
	if a, err = a.RootAt(tip, 0); err != nil {
		return 0, err
	}
	return cladeDistance(a, b), nil
}

// sameTips checks that a and b have the same tips, and returns b's TipIndex.
func sameTips(a, b *Tree) (map[string]int, error) {
	inA, err := a.TipIndex()
	if err != nil {
		return nil, err
	}
	inB, err := b.TipIndex()
	if err != nil {
		return nil, err
	}
	without := func(t *Tree, other map[string]int) []string {
		return slices.DeleteFunc(t.TipNames(), func(name string) bool { _, ok := other[name]; return ok })
	}
	if extra := without(a, inB); len(extra) > 0 {
		return nil, fmt.Errorf("tree: the second tree lacks %s", listNames(extra))
	}
	if extra := without(b, inA); len(extra) > 0 {
		return nil, fmt.Errorf("tree: the first tree lacks %s", listNames(extra))
	}
	return inB, nil
}

// cladeDistance ranks the tips as they stand in a, which makes each of a's clades
// a run of ranks. A clade of b is shared if it fills one of those runs.
func cladeDistance(a, b *Tree) int {
	ranks := make(map[string]int)
	for i, name := range a.TipNames() {
		ranks[name] = i
	}
	unshared, onlyB := make(map[span]bool), 0
	for v, s := range a.spans(a.Postorder(), func(v int) int { return ranks[a.Nodes[v].Label] }) {
		if a.Nodes[v].isFork() {
			unshared[s] = true
		}
	}
	for v, s := range b.spans(b.Postorder(), func(v int) int { return ranks[b.Nodes[v].Label] }) {
		switch {
		case !b.Nodes[v].isFork():
		case unshared[s]:
			delete(unshared, s)
		default:
			onlyB++
		}
	}
	return len(unshared) + onlyB
}

// isFork reports whether n starts a clade of its own: a node with one child only
// repeats that child's.
func (n *Node) isFork() bool { return len(n.Children) > 1 }

// span is the least and greatest rank of the tips below a node, and their number.
type span struct{ first, last, tips int }

func (t *Tree) spans(postorder []int, rank func(tip int) int) []span {
	spans := make([]span, len(t.Nodes))
	for _, v := range postorder {
		children := t.Nodes[v].Children
		if len(children) == 0 {
			r := rank(v)
			spans[v] = span{r, r, 1}
			continue
		}
		s := spans[children[0]]
		for _, c := range children[1:] {
			s = span{min(s.first, spans[c].first), max(s.last, spans[c].last), s.tips + spans[c].tips}
		}
		spans[v] = s
	}
	return spans
}
