# frozen_string_literal: true

module SGC
  module CU
    # Launches, fills and queued copies that are recorded once and replayed with one call.
    #
    # @example
    #   graph = CUGraph.capture { 100.times { step.call(state, threads: state.size) } }
    #   graph.launch
    class CUGraph
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUGraph.capture"

      # @!method self.capture
      #   Records the block's work instead of running it. Scalar arguments are frozen in; memory is kept alive.
      #   Inside the block, allocation, waits, pageable copies and other streams raise.
      #   @yieldparam stream [CUStream] current for the block, and destroyed afterwards
      #   @return [CUGraph]
      # @!method update
      #   Records again, and patches the graph in place if the steps are alike. If the block raises, the old work stays.
      #   @yieldparam stream [CUStream]
      #   @return [self]
      # @!method destroy
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]

      # @param stream [CUStream, nil]
      # @return [self]
      # @raise [CUInvalidValueError] if memory that it uses has been freed
      def launch(stream: nil) = native_launch(stream)

      # @return [String] its steps in Graphviz's language
      def to_dot
        steps = native_steps
        nodes = steps.each_with_index.map { |label, index| %(  step#{index} [label="#{escape(label)}"];\n) }
        edges = (1...steps.size).map { |index| "  step#{index - 1} -> step#{index};\n" }
        "digraph {\n  node [shape=box];\n#{nodes.join}#{edges.join}}\n"
      end

      private

      def escape(label) = label.gsub(/["\\&\n]/, '"' => '\"', "\\" => "\\\\", "&" => "&amp;", "\n" => '\n')

      def details
        return "destroyed" if destroyed?

        count = native_steps.size
        "#{count} #{count == 1 ? "step" : "steps"}"
      end
    end
  end
end
