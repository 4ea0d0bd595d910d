//! Whole graphs and their edges.

use super::arguments::{In, Out};
use crate::machine::graphs::graph::{Edge, Graph, Node};
use crate::machine::{Error, Handle, Result, machine, require};

type Nodes = Out<Handle<Node>>;
type EdgeData = [u8; 8];

const PLAIN: EdgeData = [0; 8];

/// Fills `capacity` places, padding with `blank`, and returns how many hold a value.
fn fill_list<T: Copy>(output: Out<T>, capacity: usize, values: Vec<T>, blank: T) -> usize {
    let count = if output.is_null() { values.len() } else { values.len().min(capacity) };
    output.set_all_if_wanted(values.into_iter().chain(std::iter::repeat(blank)).take(capacity));
    count
}

fn list_nodes(output: Nodes, count: Out<usize>, nodes: Vec<Handle<Node>>) -> Result {
    count.set(fill_list(output, count.get()?, nodes, Handle::NULL))
}

fn list_edges(
    graph: Handle<Graph>,
    from: Nodes,
    to: Nodes,
    data: Out<EdgeData>,
    count: Out<usize>,
) -> Result {
    let machine = machine()?;
    let edges = &machine.graphs.get(graph)?.edges;
    require(from.is_null() == to.is_null(), Error::InvalidValue)?;
    let loses_data = data.is_null() && edges.iter().any(|edge| edge.data != PLAIN);
    require(from.is_null() || !loses_data, Error::LossyQuery)?;
    let capacity = count.get()?;
    fill_list(data, capacity, edges.iter().map(|edge| edge.data).collect(), PLAIN);
    fill_list(to, capacity, edges.iter().map(|edge| edge.to).collect(), Handle::NULL);
    list_nodes(from, count, edges.iter().map(|edge| edge.from).collect())
}

fn add_edges(
    graph: Handle<Graph>,
    from: In<Handle<Node>>,
    to: In<Handle<Node>>,
    data: In<EdgeData>,
    count: usize,
) -> Result {
    let mut machine = machine()?;
    (0..count).try_for_each(|index| {
        let data = if data.is_null() { PLAIN } else { data.at(index)? };
        machine.add_edge(graph, Edge { from: from.at(index)?, to: to.at(index)?, data })
    })
}

driver_calls!(
    #[since(10000)]
    fn cuGraphCreate(graph: Out<Handle<Graph>>, flags: u32) -> Result {
        require(flags == 0, Error::InvalidValue)?;
        graph.set(machine()?.graphs.insert(Graph::default()))
    }

    #[since(10000)]
    fn cuGraphDestroy(graph: Handle<Graph>) -> Result {
        machine()?.destroy_graph(graph)
    }

    #[since(10000)]
    fn cuGraphClone(clone: Out<Handle<Graph>>, original: Handle<Graph>) -> Result {
        clone.set(machine()?.clone_graph(original)?)
    }

    #[since(10000)]
    fn cuGraphNodeFindInClone(found: Nodes, node: Handle<Node>, clone: Handle<Graph>) -> Result {
        found.set(*machine()?.graphs.get(clone)?.twins.get(&node).ok_or(Error::InvalidValue)?)
    }

    #[since(10000)]
    fn cuGraphGetNodes(graph: Handle<Graph>, nodes: Nodes, count: Out<usize>) -> Result {
        list_nodes(nodes, count, machine()?.graphs.get(graph)?.nodes.clone())
    }

    #[since(10000)]
    fn cuGraphGetEdges(graph: Handle<Graph>, from: Nodes, to: Nodes, count: Out<usize>) -> Result {
        list_edges(graph, from, to, Out::NULL, count)
    }

    #[since(12030)]
    fn cuGraphGetEdges_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        list_edges(graph, from, to, data, count)
    }

    #[since(10000)]
    fn cuGraphAddDependencies(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        count: usize,
    ) -> Result {
        add_edges(graph, from, to, In::NULL, count)
    }

    #[since(12030)]
    fn cuGraphAddDependencies_v2(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result {
        add_edges(graph, from, to, data, count)
    }
);
