# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # A chain of steps that one kernel can take an element through, with nothing of any one run in it.
      #
      # Each plan remembers its continuations and its kernels, so a run finds its kernel by a few look-ups.
      class Plan
        ROOTS = {}.compare_by_identity
        # A program that makes blocks with `eval` would otherwise gather plans without end.
        MOST = 16_384

        @made = 0

        def self.root(options) = ROOTS[options] ||= new(options)

        def self.count_one = (ROOTS.clear if ((@made += 1) % MOST).zero?)

        # The last step, and the plan that it continues.
        attr_reader :kind, :detail, :parent
        # What the values are like, and the types of what the next block is given.
        attr_reader :form, :yielded
        # The element types of its input, and the blocks of its steps.
        attr_reader :columns, :translations
        # Whether it may leave elements out, and whether its fields are just its columns.
        attr_reader :filtered, :plain
        attr_reader :options

        def initialize(options)
          @options = options
          begin_pass([])
          forget
        end

        def after(kind, detail = nil)
          (@next[kind] ||= {}.compare_by_identity)[detail] ||= dup.take(self, kind, detail)
        end

        # The plan that reads such values back from columns.
        def reading(form = @form) = known(:readers)[[form.type, form.fields]] ||= dup.take(self, :read, form)

        # A Hash for what others work out from the plan.
        def known(subject) = @known[subject] ||= {}

        def chain = kind ? [*parent&.chain, self] : []

        def type = form.type

        def fields = form.fields

        def computed(type) = Form.computed(type, options.single? ? :float : :double)

        # Whether none of its blocks can write to an array.
        def pure? = translations.flat_map(&:fields).none? { |field| field.parameter.match?(/\A(?!const ).*\*/) }

        # What `to_array` gives when it is told no type.
        def default_elements = fields.map { _1.float? && !_1.original ? @float || :double : _1.element }

        protected

        def take(parent, kind, detail)
          Plan.count_one
          forget
          @parent = parent
          @kind = kind
          @detail = detail
          @plain &&= %i[array zip zip_more].include?(kind)
          @form = __send__(:"take_#{kind}", detail)
          @yielded = kind == :offset ? [form.given, :index] : [form.given]
          self
        end

        private

        def forget
          @next = {}
          @known = {}
        end

        def begin_pass(columns)
          @parent = nil
          @columns = columns
          @translations = []
          @filtered = false
          @plain = true
        end

        # Each of these gives the new form.
        def take_array(element)
          @columns += [element]
          @float = Fields.wider_float(@float || element, element) if Fields::FLOATS.include?(element)
          Form.stored(element)
        end

        def take_range(_) = Form::INDEX

        def take_read(form) = form.unmarked.tap { begin_pass(form.elements) }

        def take_zip(element) = form.pair(take_array(element))

        def take_zip_more(element) = form.push(take_array(element))

        def take_offset(_) = form

        def take_pair(_) = form.pair(Form::INDEX)

        def take_effect(translation) = form.tap { @translations += [*translation] }

        def take_map(translation) = computed(translation.result).tap { take_effect(translation) }

        def take_key(translation) = take_map(translation).pair(form)

        def take_select(translation) = take_effect(translation).tap { @filtered = true }
        alias take_reject take_select
      end
    end
  end
end
