//! `CUGraph`.

use std::rc::Rc;

use sgc_driver::Graph;

use super::StreamObj;
use super::context::OrCurrent;
use crate::Namespaces;
use crate::ruby::{Define, Obj, wrapped};
use crate::scope::StreamKeyword;

type GraphObj = Obj<Graph>;

wrapped!(Graph, c"CUGraph");

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    GraphObj::define_class(namespaces.cu)?
        .method(c"destroy", |graph: GraphObj| Ok(graph.destroy()?))
        .method(c"destroyed?", |graph: GraphObj| Ok(graph.is_destroyed()));
    namespaces
        .native
        .function(c"capture_begin", |context: OrCurrent| Ok(Obj::new(Rc::new(Graph::begin_capture(&context.0)?))))
        .function(c"graph_from_capture", |stream: StreamObj| Ok(Obj::new(Graph::from_capture(&stream)?)))
        .function(c"graph_update", |graph: GraphObj, stream: StreamObj| Ok(graph.update(&stream).map(|()| graph)?))
        .function(c"graph_launch", |it: GraphObj, stream: StreamKeyword| {
            Ok(it.launch(stream.0.as_deref()).map(|()| it)?)
        })
        .function(c"graph_context", |graph: GraphObj| Ok(graph.steps().map(|_| Obj::new(graph.context().clone()))?))
        .function(c"graph_steps", |graph: GraphObj| Ok(graph.steps()?));
    Ok(())
}
