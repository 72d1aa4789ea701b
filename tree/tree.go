package tree

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Tree is a phylogeny. Nodes refer to each other by their index in Nodes, in
// any order, so a caller can keep data about them in a plain slice.
//
// Methods that return no error assume a tree that passes [Tree.Validate], as
// every tree made by this package does.
type Tree struct {
	Name    string // the name in a NEXUS file; Newick has none
	Nodes   []Node
	Root    int
	Rooting Rooting
}

// Node is a tip or an ancestor, together with the branch above it.
type Node struct {
	Label       string  // a tip's name; on an inner node a name, a support value or ""
	Children    []int   // empty for a tip
	Length      float64 // of the branch above; meaningless unless HasLength
	HasLength   bool
	Annotations []Annotation
}

// Annotation is one entry of a comment such as [&rate=1.5,range={1,2}] or
// [&&NHX:S=oak]. Value is text: a list keeps its braces, and a quoted string
// loses its quotes.
type Annotation struct{ Key, Value string }

// Rooting records what a tree's source said about its root.
type Rooting uint8

// The statements that a file can make about the root.
const (
	Unstated Rooting = iota
	Rooted           // [&R]
	Unrooted         // [&U]
)

// IsTip reports whether n has no children.
func (n *Node) IsTip() bool { return len(n.Children) == 0 }

// Annotation returns the value of n's first annotation with the given key.
func (n *Node) Annotation(key string) (value string, ok bool) {
	for _, a := range n.Annotations {
		if a.Key == key {
			return a.Value, true
		}
	}
	return "", false
}

// IsRooted reports whether the root stands for an ancestor. If the source did
// not say, a root with three or more children counts as no root.
func (t *Tree) IsRooted() bool {
	if t.Rooting == Unstated {
		return len(t.Nodes[t.Root].Children) < 3
	}
	return t.Rooting == Rooted
}

// Validate checks that every node is reached from the root exactly once and
// that all lengths are finite. Missing and negative lengths are valid; see
// [Tree.CheckLengths].
func (t *Tree) Validate() error {
	if t == nil || len(t.Nodes) == 0 {
		return errors.New("tree: no nodes")
	}
	n := len(t.Nodes)
	if t.Root < 0 || t.Root >= n {
		return fmt.Errorf("tree: root %d is not one of the %d nodes", t.Root, n)
	}
	reached := make([]bool, n)
	reached[t.Root] = true
	for stack := append(make([]int, 0, 32), t.Root); len(stack) > 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		node := &t.Nodes[v]
		if node.HasLength && (math.IsNaN(node.Length) || math.IsInf(node.Length, 0)) {
			return fmt.Errorf("tree: node %d %q has length %v", v, node.Label, node.Length)
		}
		for _, c := range node.Children {
			if c < 0 || c >= n {
				return fmt.Errorf("tree: child %d of node %d is not one of the %d nodes", c, v, n)
			}
			if reached[c] {
				return fmt.Errorf("tree: node %d is reached twice from the root", c)
			}
			reached[c] = true
			stack = append(stack, c)
		}
	}
	if v := slices.Index(reached, false); v >= 0 {
		return fmt.Errorf("tree: node %d %q is not connected to the root", v, t.Nodes[v].Label)
	}
	return nil
}

// CheckLengths returns an error that names the first branch whose length is
// missing or negative. The root needs no length.
func (t *Tree) CheckLengths() error {
	for v := range t.Nodes {
		switch node := &t.Nodes[v]; {
		case v == t.Root:
		case !node.HasLength:
			return fmt.Errorf("tree: the branch above %s has no length", t.Describe(v))
		case node.Length < 0:
			return fmt.Errorf("tree: the branch above %s has negative length %v", t.Describe(v), node.Length)
		}
	}
	return nil
}

// Describe names node v for a message: a tip by its label, and an inner node
// by its first and last tips, since its own label may be a support value.
func (t *Tree) Describe(v int) string {
	if t.Nodes[v].IsTip() {
		return fmt.Sprintf("%q", t.Nodes[v].Label)
	}
	first, last := v, v
	for !t.Nodes[first].IsTip() {
		first = t.Nodes[first].Children[0]
	}
	for !t.Nodes[last].IsTip() {
		children := t.Nodes[last].Children
		last = children[len(children)-1]
	}
	if first == last {
		return fmt.Sprintf("an ancestor of %q", t.Nodes[first].Label)
	}
	return fmt.Sprintf("the ancestor of %q and %q", t.Nodes[first].Label, t.Nodes[last].Label)
}

// Clone returns a copy that shares no memory with t and keeps its indices.
func (t *Tree) Clone() *Tree {
	c := *t
	c.Nodes = slices.Clone(t.Nodes)
	children := make([]int, 0, len(t.Nodes))
	for v := range c.Nodes {
		node := &c.Nodes[v]
		if first := len(children); node.IsTip() {
			node.Children = nil
		} else {
			children = append(children, node.Children...)
			node.Children = slices.Clip(children[first:])
		}
		node.Annotations = slices.Clone(node.Annotations)
	}
	return &c
}

// Parents returns the parent of each node, and -1 for the root.
func (t *Tree) Parents() []int {
	parents := make([]int, len(t.Nodes))
	parents[t.Root] = -1
	for v := range t.Nodes {
		for _, c := range t.Nodes[v].Children {
			parents[c] = v
		}
	}
	return parents
}

// Preorder lists the nodes with each before its children, from left to right.
func (t *Tree) Preorder() []int {
	// The stack of waiting nodes grows down from the end of the result. Every
	// node is in at most one of the two, so they never collide.
	order := make([]int, len(t.Nodes))
	top := len(order) - 1
	order[top] = t.Root
	n := 0
	for ; top < len(order); n++ {
		v := order[top]
		children := t.Nodes[v].Children
		order[n] = v
		top += 1 - len(children)
		copy(order[top:], children)
	}
	return order[:n]
}

// Postorder lists the nodes with each after its children, from left to right.
func (t *Tree) Postorder() []int {
	// The mirror image of Preorder: the result fills from the end.
	order := make([]int, len(t.Nodes))
	order[0] = t.Root
	for i, top := len(order)-1, 0; top >= 0; i-- {
		v := order[top]
		order[i] = v
		top += copy(order[top:], t.Nodes[v].Children) - 1
	}
	return order
}

// Tips lists the nodes without children from left to right, as they stand in
// Newick.
func (t *Tree) Tips() []int {
	return slices.DeleteFunc(t.Preorder(), func(v int) bool { return !t.Nodes[v].IsTip() })
}

// TipNames returns the labels of [Tree.Tips].
func (t *Tree) TipNames() []string {
	tips := t.Tips()
	names := make([]string, len(tips))
	for i, v := range tips {
		names[i] = t.Nodes[v].Label
	}
	return names
}

// NumTips counts the nodes without children.
func (t *Tree) NumTips() int {
	n := 0
	for v := range t.Nodes {
		if t.Nodes[v].IsTip() {
			n++
		}
	}
	return n
}

// Length sums the branch lengths that are present, without the root's own.
func (t *Tree) Length() float64 {
	sum := 0.0
	for v := range t.Nodes {
		if node := &t.Nodes[v]; node.HasLength && v != t.Root {
			sum += node.Length
		}
	}
	return sum
}

// Depths returns each node's distance from the root. A missing length adds
// nothing, so call [Tree.CheckLengths] first where that matters.
func (t *Tree) Depths() []float64 {
	depths := make([]float64, len(t.Nodes))
	for _, v := range t.Preorder() {
		for _, c := range t.Nodes[v].Children {
			depths[c] = depths[v]
			if t.Nodes[c].HasLength {
				depths[c] += t.Nodes[c].Length
			}
		}
	}
	return depths
}
