package tree

import (
	"errors"
	"fmt"
	"slices"
)

// RootAt returns a copy of t that is rooted on the branch above node v, at the
// given distance from v. If that branch has no length, distance must be 0.
//
// Distances between tips do not change. An old root with two children is
// removed, and its own length is dropped. Support values (inner labels such as
// 95 or 95.5/100, and the annotations support, posterior, prob, bootstrap and B)
// stay with their branch, and both halves of the cut branch carry its value.
// Names and other annotations stay with their node. Node indices change.
func (t *Tree) RootAt(v int, distance float64) (*Tree, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	if v < 0 || v >= len(t.Nodes) {
		return nil, fmt.Errorf("tree: %d is not one of the %d nodes", v, len(t.Nodes))
	}
	oldRoot, parents := t.firstFork(), t.Parents()
	for u := oldRoot; u >= 0; u = parents[u] {
		if u == v {
			return nil, fmt.Errorf("tree: cannot root above %s: no tip lies beyond that branch", t.Describe(v))
		}
	}
	length := 0.0
	if t.Nodes[v].HasLength {
		length = t.Nodes[v].Length
	}
	if onBranch := min(0, length) <= distance && distance <= max(0, length); !onBranch {
		return nil, fmt.Errorf("tree: distance %v is not on the branch above %s, of length %v", distance, t.Describe(v), length)
	}

	w := t.Clone()
	w.Nodes = append(w.Nodes, Node{Children: []int{v, parents[v]}})
	w.Root, w.Rooting = len(w.Nodes)-1, Rooted
	carried := w.Nodes[v].detach()
	carried.length = distance
	w.Nodes[v].attach(carried)
	carried.length = length - distance

	// Turn the path to the old root around. Each node on it takes the branch
	// by which it is reached and passes its own to its former parent.
	above := w.Root
	for from, u := v, parents[v]; ; from, u, above = u, parents[u], u {
		node := &w.Nodes[u]
		own := node.detach()
		node.attach(carried)
		carried = own
		at := slices.Index(node.Children, from)
		node.Children = slices.Delete(node.Children, at, at+1)
		if u == oldRoot {
			break
		}
		node.Children = append(node.Children, parents[u])
	}

	if old := &w.Nodes[oldRoot]; len(old.Children) == 1 {
		heir, siblings := old.Children[0], w.Nodes[above].Children
		w.Nodes[heir].extend(old.detach())
		siblings[len(siblings)-1] = heir
		if above == w.Root { // the root only slid along its branch
			w.Nodes[w.Root].Label = old.Label
		}
	}
	return w.compact(), nil
}

// firstFork returns the root, or the end of the chain of only children below it.
func (t *Tree) firstFork() int {
	v := t.Root
	for len(t.Nodes[v].Children) == 1 {
		v = t.Nodes[v].Children[0]
	}
	return v
}

// Unroot returns a copy of t that is marked Unrooted and, if it has three tips
// or more, has at least three branches at its root. The two branches of a
// binary root are joined into one. Node indices change.
func (t *Tree) Unroot() *Tree {
	w := t.Clone()
	w.Root, w.Rooting = t.firstFork(), Unrooted
	w.Nodes[w.Root].detach()
	for len(w.Nodes[w.Root].Children) == 2 {
		children := w.Nodes[w.Root].Children
		root, other := children[0], children[1]
		if w.Nodes[root].IsTip() {
			root, other = other, root
		}
		if w.Nodes[root].IsTip() {
			break
		}
		node := &w.Nodes[root]
		w.Nodes[other].extend(node.detach())
		if other == children[0] {
			node.Children = slices.Insert(node.Children, 0, other)
		} else {
			node.Children = append(node.Children, other)
		}
		w.Root = root
	}
	return w.compact()
}

// RootOutgroup returns a copy of t that is rooted halfway along the branch that
// separates the named tips from all the others. A root that is already on that
// branch stays where it is. See [Tree.RootAt] for what happens to labels.
func (t *Tree) RootOutgroup(names ...string) (*Tree, error) {
	index, err := t.TipIndex()
	if err != nil {
		return nil, err
	}
	outgroup := make(map[string]bool, len(names))
	for _, name := range names {
		if _, ok := index[name]; !ok {
			return nil, fmt.Errorf("tree: the outgroup %q is not a tip of the tree", name)
		}
		outgroup[name] = true
	}
	if len(outgroup) == 0 || len(outgroup) == len(index) {
		return nil, errors.New("tree: an outgroup must hold some of the tips, but not all")
	}
	v := t.separating(outgroup)
	if v < 0 {
		return nil, fmt.Errorf("tree: no branch separates the outgroup %s from the other tips", listNames(names))
	}
	if children := t.Nodes[t.Root].Children; len(children) == 2 && slices.Contains(children, v) && t.IsRooted() {
		w := t.Clone()
		w.Rooting = Rooted
		return w, nil
	}
	w := t.Unroot()
	v = w.separating(outgroup)
	if !w.Nodes[v].HasLength {
		return w.RootAt(v, 0)
	}
	return w.RootAt(v, w.Nodes[v].Length/2)
}

// separating returns the highest node whose branch has just the given tips on
// one side, or -1.
func (t *Tree) separating(group map[string]bool) int {
	type count struct{ in, out int }
	below := make([]count, len(t.Nodes))
	for _, v := range t.Postorder() {
		node := &t.Nodes[v]
		if node.IsTip() && group[node.Label] {
			below[v].in = 1
		} else if node.IsTip() {
			below[v].out = 1
		}
		for _, c := range node.Children {
			below[v].in += below[c].in
			below[v].out += below[c].out
		}
	}
	all := below[t.Root]
	for _, v := range t.Preorder() {
		if below[v] == (count{in: all.in}) || below[v] == (count{out: all.out}) {
			return v
		}
	}
	return -1
}

// RootMidpoint returns a copy of t that is rooted halfway between the two tips
// farthest apart (Farris 1972). Every branch needs a length of 0 or more. See
// [Tree.RootAt] for what happens to labels.
func (t *Tree) RootMidpoint() (*Tree, error) {
	if err := t.validateWithLengths(); err != nil {
		return nil, err
	}
	// reach[v] is the distance down to the farthest tip, by way of child via[v].
	reach, via := make([]float64, len(t.Nodes)), make([]int, len(t.Nodes))
	top, diameter := -1, -1.0
	for _, v := range t.Postorder() {
		for i, c := range t.Nodes[v].Children {
			d := reach[c] + t.Nodes[c].Length
			if i > 0 && reach[v]+d > diameter {
				top, diameter = v, reach[v]+d
			}
			if i == 0 || d > reach[v] {
				reach[v], via[v] = d, c
			}
		}
	}
	if top < 0 { // one tip
		w := t.Clone()
		w.Rooting = Rooted
		return w, nil
	}
	v := via[top]
	for reach[v] > diameter/2 {
		v = via[v]
	}
	return t.RootAt(v, min(diameter/2-reach[v], t.Nodes[v].Length))
}

func (t *Tree) validateWithLengths() error {
	if err := t.Validate(); err != nil {
		return err
	}
	return t.CheckLengths()
}
